import { join } from "node:path";

const BUN = `Bun ${Bun.version} (MIT)

Bun links JavaScriptCore, which is under the LGPL, and other libraries. For their licences, and how to relink it, see
https://github.com/oven-sh/bun/blob/bun-v${Bun.version}/LICENSE.md`;

/** The licences of the runtime, and of every package that the project at `root` depends on, directly or not. */
export async function notices(root: string): Promise<string> {
  const manifestOf = (dir: string) => Bun.file(join(dir, "package.json")).json();
  const names = new Set(Object.keys((await manifestOf(root)).dependencies));
  names.delete("bun");
  const sections: string[] = [];
  for (const name of names) {
    const dir = join(root, "node_modules", name);
    const { version, license, dependencies = {} } = await manifestOf(dir);
    for (const dependency of Object.keys(dependencies)) names.add(dependency);
    const files = [...new Bun.Glob("{LICEN[CS]E,[Ll]icen[cs]e,NOTICE}*").scanSync(dir)].sort();
    const texts = await Promise.all(files.map((file) => Bun.file(join(dir, file)).text()));
    sections.push([`${name} ${version} (${license})`, ...texts].join("\n\n").trim());
  }
  return `${[BUN, ...sections.sort()].join(`\n\n${"-".repeat(80)}\n\n`)}\n`;
}
