export interface Flag {
  help: string;
  short?: string;
  /** What the flag takes, such as `DIR`. A flag without it is a switch. */
  value?: string;
  default?: string;
  /** The values that the shell offers. */
  choices?: readonly string[];
  /** Every value is kept. Of any other flag that is given twice, the last counts. */
  repeats?: true;
}

export type Flags = Record<string, Flag>;

export type Values<F extends Flags> = {
  [Name in keyof F]: F[Name] extends { repeats: true }
    ? string[]
    : F[Name] extends { default: string }
      ? string
      : F[Name] extends { value: string }
        ? string | undefined
        : boolean;
};

export interface Definition<F extends Flags> {
  /** The arguments in the usage line: `<required>` or `[optional]`, one entry each. With `...` the last repeats. */
  args?: string[];
  /** What `--help` prints below the flags, such as the exit codes. */
  notes?: string;
  flags: F;
  /** Its arguments are the names of runs, which the shell can complete. */
  takesRuns?: true;
  /** Resolves to the exit code. */
  run(flags: Values<F>, args: string[]): Promise<number>;
}

export type Commands = Record<string, { summary: string; load(): Promise<{ default: Definition<Flags> }> }>;

/** The flags of a command line, in order. */
export type Given = [name: string, value: string | boolean][];

export function command<const F extends Flags>(definition: Definition<F>): Definition<Flags> {
  return definition as Definition<Flags>;
}

export function withDefaults(flags: Flags, given: Given): Values<Flags> {
  const entries = Object.entries(flags).map(([name, flag]) => {
    const values = given.flatMap(([key, value]) => (key === name ? [value] : []));
    return [name, flag.repeats ? values : (values.at(-1) ?? (flag.value ? flag.default : false))];
  });
  return Object.fromEntries(entries);
}
