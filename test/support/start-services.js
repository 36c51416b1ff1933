// jest maps no import names here, so this uses the compiled stack.
import { fromVariables, Services, toVariables } from "../../dist/stack/services.js";

/** Starts the services that all test files share, unless they are running already or not needed. */
export default async function startServices() {
  if (fromVariables() || process.env.TEST_WAY === "standalone") return;
  globalThis.services = await Services.start();
  Object.assign(process.env, toVariables(globalThis.services.urls));
}
