import { isUtf8 } from "node:buffer";
import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { legacyHookDecode as decodeByBom } from "@exodus/bytes/encoding-lite.js";
import { briefOf, codeOf, orUndefined, UserError } from "../base/errors.ts";
import { ManifestFile, namesAKind } from "../manifests/manifest-file.ts";

export const STANDARD_INPUT = "-";
const EXTENSION = /\.(ya?ml|json)$/i;
/** Other hidden folders are searched, since pipelines are often kept in one. */
const SKIPPED_FOLDERS = [".git", "node_modules"];
const FILE_ERRORS: Record<string, string> = {
  ENOENT: "there is no such file or folder",
  EACCES: "this user has no right to it, or to its folder",
  EPERM: "a new file could not be given its owner",
};

export interface Sources {
  files: ManifestFile[];
  /** Where each file is, with every link followed. A pipe is nowhere. */
  realPaths: Map<ManifestFile, string>;
}

/** Reads files, the YAML and JSON files under folders, and standard input. A file that has several names is read once. */
export async function readManifestFiles(paths: string[]): Promise<Sources> {
  const [files, realPaths] = [new Map<string, ManifestFile>(), new Map<ManifestFile, string>()];
  for (const path of new Set(paths)) {
    if (path === STANDARD_INPUT) files.set(path, decode("stdin", Buffer.from(await Bun.stdin.bytes())));
    for (const name of path === STANDARD_INPUT ? [] : attempt("read", path, () => listFiles(path))) {
      const realPath = attempt("read", name, () => (fs.statSync(name).isFile() ? fs.realpathSync(name) : undefined));
      if (files.has(realPath ?? name)) continue;
      const file = decode(
        name,
        attempt("read", name, () => fs.readFileSync(name)),
      );
      files.set(realPath ?? name, file);
      if (realPath) realPaths.set(file, realPath);
    }
  }
  return { files: [...files.values()], realPaths };
}

function listFiles(path: string): string[] {
  if (!fs.statSync(path).isDirectory()) return [path];
  const entries = fs.readdirSync(path, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  return entries.flatMap((entry) => {
    const inner = join(path, entry.name);
    if (entry.isDirectory()) return SKIPPED_FOLDERS.includes(entry.name) ? [] : listFiles(inner);
    return EXTENSION.test(entry.name) && orUndefined(() => fs.statSync(inner).isFile()) ? [inner] : [];
  });
}

function decode(name: string, bytes: Buffer): ManifestFile {
  if (isUtf8(bytes)) return new ManifestFile(name, bytes.toString());
  const fault = { reason: "it is not in UTF-8; save it in that encoding" };
  return new ManifestFile(name, "", namesAKind(decodeByBom(bytes)) ? fault : undefined);
}

/**
 * Replaces each file in one rename, with its mode and owner. All are first written beside their files, so that a
 * full disk, a missing right or a file that has changed since it was read stops it before the first rename.
 */
export function replaceFiles(changed: { file: ManifestFile; text: string }[], realPaths: Sources["realPaths"]): void {
  const drafts = changed.map(({ file, text }) => {
    const path = realPaths.get(file) as string;
    return { file, text, path, draft: join(dirname(path), `.${basename(path).slice(0, 40)}.${randomUUID()}`) };
  });
  let replaced = 0;
  const checkUnchanged = ({ file, path }: (typeof drafts)[number]): void => {
    if (!orUndefined(() => fs.readFileSync(path).equals(Buffer.from(file.text))))
      throw new UserError(`${file.name} has changed since it was read, so run the command again`);
  };
  try {
    for (const { file, text, path, draft } of drafts) attempt("write", file.name, () => writeLike(path, draft, text));
    drafts.forEach(checkUnchanged);
    for (const each of drafts) {
      if (replaced > 0) checkUnchanged(each);
      attempt("write", each.file.name, () => fs.renameSync(each.draft, each.path));
      replaced++;
    }
  } catch (error) {
    for (const { draft } of drafts) orUndefined(() => fs.rmSync(draft));
    if (!(error instanceof UserError)) throw error;
    throw new UserError(`${error.message}; ${replaced > 0 ? `${replaced} of the files were` : "no file was"} changed`);
  }
}

function writeLike(original: string, path: string, text: string): void {
  // A rename would replace even a file that is read-only.
  fs.accessSync(original, fs.constants.W_OK);
  const { mode, uid, gid } = fs.statSync(original);
  fs.writeFileSync(path, text, { flag: "wx", mode: 0o600, flush: true });
  const made = fs.statSync(path);
  if (made.uid !== uid || made.gid !== gid) fs.chownSync(path, uid, gid);
  fs.chmodSync(path, mode);
}

function attempt<T>(verb: string, name: string, act: () => T): T {
  try {
    return act();
  } catch (error) {
    if (!codeOf(error)) throw error;
    throw new UserError(`cannot ${verb} ${name}: ${FILE_ERRORS[codeOf(error) ?? ""] ?? briefOf(error)}`);
  }
}
