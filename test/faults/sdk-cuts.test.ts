import { chatThroughCuts } from "../sdk/cuts.js";
import { describeBothWays } from "../support/index.js";

describeBothWays("the SDK on a network that keeps breaking", {}, (server) => chatThroughCuts(server, 10, 100));
