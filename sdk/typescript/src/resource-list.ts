// How a task or a job lists the resources that it needs.

/** Call it for its value. `app.resource` makes one. */
export interface Resource<T = unknown> {
  (): T;
}

/** Call it with a key for that key's value. `app.keyedResource` makes one. */
export interface KeyedResource<T = unknown> {
  (key: string): T;
  /** One key's, for a list of `resources`. */
  of(key: string): string;
}

/** In the order in which to load them. Text is "NAME[:KEY]=SIZE". */
export type ResourceList = readonly (Resource | string)[];

/** How each Resource is written in a list. One with no size is not written. @internal */
export const texts = new WeakMap<object, string[]>();

/** @internal */
export function textsOf(list: ResourceList): string[] {
  const refuse = () => {
    throw new TypeError(
      "resources: takes an array of resources or text, such as [base, lora.of('acme'), 'whisper=10']",
    );
  };
  if (!Array.isArray(list)) refuse();
  return list.flatMap((each) => (typeof each === 'string' ? each : (texts.get(each) ?? refuse())));
}
