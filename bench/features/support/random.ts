export const anyOf = (count: number) => Math.floor(Math.random() * count);

/** The nth is chosen about 1/n as often as the first. */
export const zipfOf = (count: number) => Math.floor((count + 1) ** Math.random()) - 1;
