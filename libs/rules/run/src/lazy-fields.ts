const SOURCE = Symbol('source');

/**
 * Gives objects own, enumerable fields that are worked out when first read, from a source that comes with each object.
 * Getters in an object literal would do the same, but V8 keeps each new one, and all that it reaches, until a full collection.
 */
export function lazyFields<Source, Fields extends object>(makers: {
  [Name in keyof Fields]: (source: Source) => Fields[Name];
}): <Rest extends object>(rest: Rest, source: Source) => Rest & Fields {
  type Holder = { [SOURCE]: { source: Source; made: Partial<Fields> } };
  const fields = (Object.keys(makers) as (keyof Fields)[]).map((name) => ({
    name,
    enumerable: true,
    configurable: true,
    get(this: Holder) {
      const { source, made } = this[SOURCE];
      return (made[name] ??= makers[name](source));
    },
    set(this: Holder, value: Fields[typeof name]) {
      this[SOURCE].made[name] = value;
    },
  }));
  return (rest, source) => {
    Object.defineProperty(rest, SOURCE, { value: { source, made: {} } });
    for (const field of fields) Object.defineProperty(rest, field.name, field);
    return rest as typeof rest & Fields;
  };
}
