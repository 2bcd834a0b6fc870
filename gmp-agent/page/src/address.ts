// What the address's fragment carries: the chosen process, and the token on its way in.

const fragment = () => new URLSearchParams(location.hash.slice(1));

export const token = (): string => sessionStorage.getItem("token") ?? "";

/** Keeps it for as long as the tab lives. What could not go in a header is left out. */
export function keepToken(text: string): void {
  sessionStorage.setItem("token", text.replace(/[^A-Za-z0-9]/g, ""));
}

/** Takes the token out of the address, so that a link that is copied from here does not hold it. */
export function takeToken(): void {
  const rest = fragment();
  const given = rest.get("token");
  if (given === null) return;
  keepToken(given);
  rest.delete("token");
  location.replace(`#${rest}`);
}

export const chosenPid = (): number | undefined => Number(fragment().get("pid")) || undefined;
