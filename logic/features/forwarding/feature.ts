// Forwarding: a send with `forwardOf` becomes an ordinary send of the same content, with a copy of the file.
import type { Feature } from "../../api/feature.js";
import type { Deps } from "./deps.js";
import { Forwards } from "./forwards.js";

export const forwardingFeature = {
  create: (deps: Deps) => ({ wrapHandler: new Forwards(deps).wrapHandler }),
} satisfies Feature;
