import { hostAndPort, reachableHost } from "../common/cluster/grpc-links.js";

interface AdminPortSettings {
  consoleUrl?: string;
  host: string;
  adminPort: number;
  privateTlsCertFile?: string;
}

/** The address of the console's page. The setting may have its path, or only name the port. */
export function consoleUrlOf({ consoleUrl, host, adminPort, privateTlsCertFile }: AdminPortSettings): string {
  const own = `${privateTlsCertFile ? "https" : "http"}://${hostAndPort(reachableHost(host), adminPort)}`;
  return `${(consoleUrl ?? own).replace(/(\/console)?\/*$/, "")}/console/`;
}
