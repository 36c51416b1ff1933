import { useRef } from "preact/hooks";
import { useAction } from "./action.js";

/** Asks for a picture, and gives it to `work`. */
export function PictureButton({ label, work }: { label: string; work: (file: File) => unknown }) {
  const { run, busyProps } = useAction();
  const input = useRef<HTMLInputElement>(null);
  function onChange(): void {
    const file = input.current!.files?.[0];
    // Otherwise choosing the same file again, as after a failure, would be no change.
    input.current!.value = "";
    if (file) void run(() => work(file));
  }
  return (
    <>
      <button type="button" class="secondary" {...busyProps} onClick={() => input.current!.click()}>
        {label}
      </button>
      <input ref={input} type="file" accept="image/jpeg,image/png,image/webp,image/gif" hidden onChange={onChange} />
    </>
  );
}
