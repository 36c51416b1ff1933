import type { Profile } from "../../proto/gen/tidings/v1/people.js";
import type { CallOptions } from "./base/task-scope.js";
import type { Params } from "./connection/methods.js";
import type { Core } from "./core.js";
import { setAvatar } from "./sending/avatar.js";
import type { UploadFile } from "./sending/upload.js";

/** This user's own profile, privacy and notifications. */
export class Account {
  readonly #core: Core;

  constructor(core: Core) {
    this.#core = core;
  }

  /** A field that is left out keeps its value. */
  async updateProfile(
    changes: Partial<Omit<Profile, "userId" | "backendData">>,
    options?: CallOptions,
  ): Promise<Profile> {
    const profile = await this.#core.connection.call("updateProfile", changes, options);
    // The server may announce the change only after a pause, and this user should see it at once.
    this.#core.profiles.refetch(profile.userId);
    return profile;
  }

  /** Uploads a picture, and makes it this user's avatar. It may take five minutes, unless `options` say otherwise. */
  setAvatar(file: UploadFile, options?: CallOptions): Promise<Profile> {
    return setAvatar(this.#core, { conversationId: "", file }, options, (avatar, limits) =>
      this.updateProfile({ avatar }, limits),
    );
  }

  async hidePresence(hidden: boolean, options?: CallOptions): Promise<void> {
    await this.#core.connection.call("hidePresence", { hidden }, options);
  }

  /** Registers this device for push notifications of the messages that come while it is offline. */
  async registerDevice(device: Params<"registerDevice">, options?: CallOptions): Promise<void> {
    await this.#core.connection.call("registerDevice", device, options);
  }

  async unregisterDevice(options?: CallOptions): Promise<void> {
    await this.#core.connection.call("unregisterDevice", {}, options);
  }

  async setNotifications(choices: Params<"setNotifications">, options?: CallOptions): Promise<void> {
    await this.#core.connection.call("setNotifications", choices, options);
  }
}
