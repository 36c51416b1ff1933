import { hostAndPort, reachableHost } from "../common/cluster/grpc-links.js";

interface AdminPortSettings {
  consoleUrl?: string;
  host: string;
  adminPort: number;
  privateTlsCertFile?: string;
}

/** Where this machine reaches its own admin port. */
export const adminUrlOf = ({ host, adminPort, privateTlsCertFile }: AdminPortSettings) =>
  `${privateTlsCertFile ? "https" : "http"}://${hostAndPort(reachableHost(host), adminPort)}`;

/** The address of the console's page. The setting may have its path, or only name the port. */
export const consoleUrlOf = (settings: AdminPortSettings) =>
  `${(settings.consoleUrl ?? adminUrlOf(settings)).replace(/(\/console)?\/*$/, "")}/console/`;
