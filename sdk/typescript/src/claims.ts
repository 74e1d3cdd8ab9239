// The claims and the resources that a task computes from a payload.

const MAX_BYTES = 64 << 10; // More than any job may have, and little enough for an ack.

export function compute(
  option: 'pools' | 'resources',
  source: (payload: never) => readonly string[],
  payload: unknown,
) {
  const claims = source(payload as never);
  if (!Array.isArray(claims) || !claims.every((x) => typeof x === 'string' && x.isWellFormed()))
    throw new TypeError(`${option}: the function must return an array of text, such as ['gpu=1']`);
  const size = Buffer.byteLength(claims.join(''));
  if (size > MAX_BYTES)
    throw new RangeError(`${option}: ${size} bytes is over the limit of ${MAX_BYTES}`);
  return claims as string[];
}

/** A bad weight matches nothing, and so reaches the coordinator, which says what is wrong. */
export function parse(claim: string): [string, number] {
  const [, name = claim, weight = 1] = /^(.*)=(0*[1-9]\d*)$/s.exec(claim) ?? [];
  return [name, Number(weight)];
}

/** Those that are not held, or held with a lower weight. */
export function missing(wanted: string[], held: string[]) {
  const weights = new Map(held.map(parse));
  return wanted.filter((claim) => {
    const [name, weight] = parse(claim);
    return (weights.get(name) ?? 0) < weight;
  });
}
