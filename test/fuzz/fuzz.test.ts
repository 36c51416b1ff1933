import { describeFuzzing } from "./fuzz.js";

describeFuzzing(1, 1500);
