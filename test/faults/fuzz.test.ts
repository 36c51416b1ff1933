import { describeFuzzing } from "../fuzz/fuzz.js";

describeFuzzing(2, 30_000);
