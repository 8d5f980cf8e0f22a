const LABEL_VALUE = /^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;

export function hashText(text: string): string {
  return new Bun.CryptoHasher("sha256").update(text).digest("hex").slice(0, 16);
}

/** The text itself if a label may hold it, and otherwise its hash. */
export function toLabelValue(text: string): string {
  return LABEL_VALUE.test(text) ? text : hashText(text);
}

/** An object's name that begins with what a person would know it by, and is the same for the same identity. */
export function toObjectName(stem: string, identity: string): string {
  const words = stem.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  return `${words.join("-").slice(0, 80).replace(/-$/, "") || "run"}-${hashText(identity).slice(0, 10)}`;
}
