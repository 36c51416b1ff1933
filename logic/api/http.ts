import cors from "@fastify/cors";
import type { FastifyError, FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { parseJson } from "../../common/codec/json.js";
import { METHODS, unknownMethod, type Method } from "../../common/codec/methods.js";
import { originCheck } from "../../common/config/public-ports.js";
import { readPublicTls } from "../../common/config/tls.js";
import { HTTP_CODES, Refusal, toFailure, tooLarge, type Status } from "../../common/errors.js";
import { createHttpPort } from "../../common/http/port.js";
import { qualify } from "../../common/ids.js";
import type { Logger } from "../../common/logger.js";
import { workBudget } from "../../common/rate-limit.js";
import type { LogicSettings } from "../core/settings.js";
import { admitCaller, type AdmitDeps, type Admitted } from "./admit.js";
import { OpenRequests } from "./open-requests.js";
import type { Identity, Route, RouteRequest } from "./route.js";

/** The backend's batches may be larger than a user's calls. */
export const MAX_BACKEND_REQUEST_BYTES = 4 << 20;
/** A path may hold a percent-encoded conversation id. */
const MAX_PATH_PART_CHARS = 1024;
const PREFLIGHT_CACHE_SECONDS = 7200;
/** What a route holds of a body or a response that it streams. */
const STREAM_BUFFER_BYTES = 64 << 10;
/** A route passes bytes on without decoding them, so this many cost one unit. */
const ROUTE_BYTES_PER_UNIT = 1 << 20;

interface TransportDeps extends AdmitDeps {
  settings: Pick<LogicSettings, "rateLimit">;
  log: Logger;
}

interface MethodRoute {
  Params: { name: string };
  Body?: Buffer;
}

interface Call {
  method: Method;
  call: Admitted["call"];
}

function refuse(reply: FastifyReply, error: unknown, log: Logger): FastifyReply {
  const { statusCode = 500, message } = error as FastifyError;
  const failure = toFailure(statusCode < 500 ? new Refusal("MALFORMED", message) : error, log);
  if (failure.retryAfterMs) reply.header("retry-after", Math.ceil(failure.retryAfterMs / 1000));
  return reply.code(HTTP_CODES[failure.status as Status]).send({ error: failure });
}

/** Adds `POST /v1/chat/<method>` to a port, and to a private one `POST /v1/admin/<method>` too. */
export function addHttpTransport(
  port: FastifyInstance,
  deps: TransportDeps,
  isPrivate: boolean,
  bodyLimit: number,
): void {
  const { settings, log } = deps;
  port.setErrorHandler((error, _request, reply) => refuse(reply, error, log));
  port.setNotFoundHandler(({ method, url }, reply) =>
    refuse(reply, unknownMethod(`${method} ${url.split("?")[0]!}`), log),
  );

  const open = new OpenRequests(settings.rateLimit > 0);
  port.register((scope, _options, done) => {
    scope.decorateRequest("call");
    // Whatever its type says, a body is JSON: `curl -d` calls it a form.
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser("*", { parseAs: "buffer", bodyLimit }, (_request, body, parsed) => parsed(null, body));
    scope.setErrorHandler((error: FastifyError, _request, reply) => {
      const variable = isPrivate ? undefined : "TIDINGS_MAX_FRAME_BYTES";
      return refuse(reply, error.statusCode === 413 ? tooLarge("The body", bodyLimit, "bytes", variable) : error, log);
    });

    for (const service of isPrivate ? ["chat", "admin"] : ["chat"]) {
      /** Runs before the body is read, so that a stranger's is never held. */
      const onRequest = async (request: FastifyRequest<MethodRoute>, reply: FastifyReply) => {
        const { params, headers } = request;
        const method = METHODS.get(`${service}/${params.name}`);
        if (!method) throw unknownMethod(params.name);
        const presented = {
          authorization: headers.authorization,
          actingAs: headers["tidings-user"] as string | undefined,
          app: headers["tidings-app"] as string | undefined,
        };
        const { origin, call } = await admitCaller(deps, method, presented, isPrivate);
        const bodyBytes = Math.min(bodyLimit, Number(headers["content-length"] ?? bodyLimit));
        open.add(reply, origin.viaApiKey ? undefined : qualify(origin.app, origin.userId), bodyBytes);
        request.setDecorator<Call>("call", { method, call });
      };
      scope.post<MethodRoute>(`/v1/${service}/:name`, { onRequest }, async (request, reply) => {
        const { method, call } = request.getDecorator<Call>("call");
        const params = method.requestFromJson(request.body?.length ? parseJson(request.body) : {});
        const result = await call(params);
        return reply.type("application/json").send(method.resultToJson(result));
      });
    }
    done();
  });
}

/** Adds the features' routes to the public port, each behind its credential and its budget. */
export function addRoutes(port: FastifyInstance, { settings, credentials }: TransportDeps, routes: Route[]): void {
  const budgets = { calls: credentials.calls, files: workBudget(settings.rateLimit, "files") };
  const open = new OpenRequests(settings.rateLimit > 0);

  async function admit({ budget, cost }: Route, { payer }: Identity, reply: FastifyReply): Promise<void> {
    if (payer) await credentials.spend(budgets[budget], payer, cost);
    open.add(reply, payer, STREAM_BUFFER_BYTES);
    if (!payer) return;
    const { socket } = reply.request.raw;
    const bytesMoved = () => socket.bytesRead + socket.bytesWritten;
    const before = bytesMoved();
    reply.raw.once("close", () => budgets[budget].charge(payer, (bytesMoved() - before) / ROUTE_BYTES_PER_UNIT));
  }

  port.register((scope, _options, done) => {
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser("*", (_request, _body, parsed) => parsed(null));
    for (const route of routes) {
      const handler = async (request: RouteRequest, reply: FastifyReply) => {
        const who = await route.identify(request);
        await admit(route, who, reply);
        return route.handle(who, request, reply);
      };
      scope.route({ method: route.methods, url: route.url, handler });
    }
    done();
  });
}

export function createPublicPort(settings: LogicSettings, log: Logger): FastifyInstance {
  const port = createHttpPort(settings, readPublicTls(settings), {
    routerOptions: { maxParamLength: MAX_PATH_PART_CHARS },
    frameworkErrors: (error, _request, reply) => void refuse(reply, error, log),
  });
  const isAllowed = originCheck(settings.allowedOrigins);
  port.addHook("onRequest", ({ headers }, _reply, done) => {
    done(
      isAllowed(headers.origin)
        ? undefined
        : new Refusal("FORBIDDEN", "This origin is not in TIDINGS_ALLOWED_ORIGINS."),
    );
  });
  port.register(cors, { methods: ["GET", "HEAD", "POST", "PUT"], maxAge: PREFLIGHT_CACHE_SECONDS });
  return port;
}
