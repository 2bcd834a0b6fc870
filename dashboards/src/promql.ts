// The pieces of PromQL that the dashboards share.

/** The labels that tell one process from another. */
export const PROCESS = "job, instance, service, replica";

/** The series that a dashboard's variables select, and the stretch of time behind each point. */
export class Scope {
  constructor(
    private readonly matchers: string,
    private readonly isWholeRange = false,
  ) {}

  private get window(): string {
    return this.isWholeRange ? "[$__range] @ end()" : "[$__rate_interval]";
  }

  /** The same series over the dashboard's whole time range, whatever the point. */
  overWholeRange(): Scope {
    return new Scope(this.matchers, true);
  }

  /** A metric's series, narrowed further by `matchers`. */
  series(metric: string, ...matchers: string[]): string {
    return `${metric}{${[this.matchers, ...matchers].join(", ")}}`;
  }

  /** A counter's increase per second. */
  rate(metric: string, ...matchers: string[]): string {
    return `rate(${this.series(metric, ...matchers)}${this.window})`;
  }

  /** A gauge's highest value in the window. Peaks come at different times, so never add them. */
  peak(metric: string): string {
    return `max_over_time(${this.series(metric)}${this.window})`;
  }

  /** The sum of a gauge's parts in each process, or the highest such sum in the whole range. */
  total(metric: string): string {
    const sum = `sum by (${PROCESS}) (${this.series(metric)})`;
    return this.isWholeRange ? `max_over_time(${sum}[$__range:] @ end())` : sum;
  }

  /** How often each executable of each service starts in a minute. */
  starts(): string {
    return `60 * ${this.rate("gmp_service_starts_total")}`;
  }

  /** A gauge's slope per second. */
  slope(metric: string): string {
    return `deriv(${this.series(metric)}${this.window})`;
  }

  /** One counter's increase for each step of another. Absent where the other stood still. */
  per(numerator: string, denominator: string): string {
    return `${this.rate(numerator)} / (${this.rate(denominator)} > 0)`;
  }

  /** A histogram's mean, for each process. */
  mean(histogram: string): string {
    return this.per(`${histogram}_sum`, `${histogram}_count`);
  }

  /** A histogram's cumulative buckets, summed over the processes. */
  buckets(histogram: string, ...matchers: string[]): string {
    return `sum by (le) (${this.rate(`${histogram}_bucket`, ...matchers)})`;
  }

  /** A quantile of a histogram, over all the processes together. */
  quantile(q: number, histogram: string): string {
    return `histogram_quantile(${q}, ${this.buckets(histogram)})`;
  }

  /** How long a thread waited in the kernel's run queue for each time slice. */
  kernelWait(): string {
    return this.per("gmp_thread_cpu_wait_seconds_total", "gmp_thread_timeslices_total");
  }
}

/** Every agent that the `job` and `instance` variables select. */
export const hosts = new Scope('job=~"$job", instance=~"$instance"');

/** The processes of the chosen service on those hosts. */
export const replicas = new Scope(
  'job=~"$job", instance=~"$instance", service="$service", replica=~"$replica"',
);

/** The same service there, for the series that belong to no one process. */
export const wholeService = new Scope('job=~"$job", instance=~"$instance", service="$service"');

/**
 * The highest `value` for each `label`, for the ten labels that rank highest over the whole time
 * range. A plain `topk` would choose again at each point and draw a scatter of short lines.
 */
export function topTen(label: string, value: (scope: Scope) => string): string {
  const worst = (scope: Scope) => `max by (${label}) (${value(scope)})`;
  return `${worst(hosts)} and on (${label}) topk(10, ${worst(hosts.overWholeRange())})`;
}
