import type { MethodKey, RequestOf, ResultOf } from "../../common/methods.js";
import type { ForwardedCall } from "../../proto/gen/tidings/internal/v1/tiers.js";
import type { Caller } from "./caller.js";

type Answer<K extends MethodKey> = ResultOf<K> | Promise<ResultOf<K>>;

/** A handler, and the methods that it serves. A `chat/` method's caller is a user, an `admin/` method's the backend. */
export type Row = { methods: MethodKey[] } & (
  | { access: "read" | "write"; handle(request: object, caller: Caller): object | Promise<object> }
  | { access: "internal"; handle(request: object, call: ForwardedCall): object | Promise<object> }
);

const rowWith =
  (access: "read" | "write") =>
  <K extends MethodKey>(methods: K[], handle: (request: RequestOf<K>, caller: Caller) => Answer<K>): Row => ({
    methods,
    access,
    handle,
  });

/** Reads share one budget, so that they cannot starve sends. */
export const readRow = rowWith("read");

/** A handler that submits to the writer before its first `await` keeps the order of its calls. */
export const writeRow = rowWith("write");

/** For other tiers only. */
export const internalRow = <K extends MethodKey>(
  method: K,
  handle: (request: RequestOf<K>, call: ForwardedCall) => Answer<K>,
): Row => ({
  methods: [method],
  access: "internal",
  handle,
});
