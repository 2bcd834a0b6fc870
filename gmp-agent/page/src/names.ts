// The findings of one process with the code named, for a user who has the token.

import { api, type Problem } from "./api.ts";

/** Naming takes a walk, so it is done again no sooner than this, or than 50 times what it took. */
const REST_MS = 10_000;

export class Names {
  private named: Problem[] = [];
  private causes = "";
  private due = 0;

  constructor(private readonly pid: number) {}

  /** `findings`, each with its code where that is known by now. */
  of(findings: Problem[]): Problem[] {
    const causes = findings.map(({ cause }) => cause).join();
    const isDue = causes !== this.causes || performance.now() > this.due;
    if (!causes) [this.named, this.causes] = [[], ""];
    else if (isDue && this.due < Infinity) void this.ask(causes);
    return findings.map((plain) => this.named.find(({ cause }) => cause === plain.cause) ?? plain);
  }

  private async ask(causes: string): Promise<void> {
    const start = performance.now();
    [this.causes, this.due] = [causes, Infinity];
    this.named = await api.explain(this.pid).catch(() => []);
    this.due = start + Math.max(REST_MS, 50 * (performance.now() - start));
  }
}
