import * as v from "valibot";

/** Reads an annotation that holds JSON. Whoever may edit the object may have changed it, so one that does not fit gives nothing. */
export function parseAnnotation<T>(schema: v.GenericSchema<unknown, T>, json: string | undefined): T | undefined {
  const result = v.safeParse(v.pipe(v.string(), v.parseJson(), schema), json);
  return result.success ? result.output : undefined;
}
