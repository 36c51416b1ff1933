// Attachments and avatars: files that are uploaded and downloaded by signed URLs, and kept on disk or in S3.
import { Refusal } from "../../../common/errors.js";
import type { Feature } from "../../api/feature.js";
import { avatarLinkHandler, avatarRoute } from "./avatars/avatar-links.js";
import { discardAvatarsOf } from "./avatars/avatar-rows.js";
import { AvatarMaker } from "./avatars/avatar-uploads.js";
import { fileCopier } from "./copy.js";
import type { Deps } from "./deps.js";
import { createUploadHandler, downloadUrlHandler } from "./handlers.js";
import { PhotoDecoder } from "./photos/decoder.js";
import { PhotoLoader } from "./photos/loader.js";
import { fileRoutes } from "./routes.js";
import { SentPhotos } from "./sent-photos.js";
import { attachmentAppSettings, attachmentSettings } from "./settings.js";
import { SignedUrls } from "./signed-urls.js";
import { storeOf } from "./store.js";
import { removeFiles, sweepUploads } from "./sweep.js";
import { discardUploads, discardPrunedUploads, findSentUploads, uploadWrites } from "./upload-rows.js";
import { watchedStore } from "./watched-store.js";

const SWEEP_PAUSE_MS = 1000;

export const attachmentsFeature = {
  settings: attachmentSettings,
  appSettings: attachmentAppSettings,
  onContentChange: uploadWrites,
  onPrune: discardPrunedUploads,
  create(deps: Deps) {
    const configured = storeOf(deps);
    const store = configured && watchedStore(configured, deps);
    const urls = new SignedUrls(deps);
    const requireStore = () => {
      if (store) return store;
      throw new Refusal(
        "NOT_CONFIGURED",
        "This cluster has no place for attachments. Its operator must set TIDINGS_S3_URL or TIDINGS_ATTACHMENTS_DIR.",
      );
    };
    const decoder = new PhotoDecoder(deps.settings.maxPhotoPixels);
    const loader = store && new PhotoLoader(store);
    const avatars = loader && new AvatarMaker(store, loader, decoder);
    const createUpload = createUploadHandler(deps, urls, requireStore);
    return {
      createUpload,
      copyFile: fileCopier(deps, requireStore),
      handlers: [createUpload, downloadUrlHandler(deps, urls, requireStore), avatarLinkHandler(urls)],
      wrapHandler: loader && new SentPhotos(deps, store, loader, decoder).wrapHandler,
      jobs: store && [
        { name: "remove unwanted uploads", pauseMs: SWEEP_PAUSE_MS, run: () => sweepUploads(deps, store) },
      ],
      routes: [...fileRoutes(deps, urls, requireStore, avatars), avatarRoute(deps, urls, requireStore)],
      makeRoom:
        store && (async (...events) => removeFiles(store, await findSentUploads(deps.database.reads, ...events))),
      async eraseUser(user) {
        await discardUploads(deps.database.writes).where("user", "=", user).execute();
        await discardAvatarsOf(deps.database.writes, user);
      },
    };
  },
} satisfies Feature;
