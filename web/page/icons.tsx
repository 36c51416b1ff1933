const PATHS = {
  attach: "M19 11l-7.5 7.5a4.6 4.6 0 0 1-6.5-6.5l8-8a3 3 0 0 1 4.3 4.3l-8 8a1.4 1.4 0 0 1-2-2l7-7",
  back: "M15 5l-7 7 7 7",
  check: "M5 13l4 4L19 7",
  checks: "M2 13l4 4L16 7M12 16l1 1L23 7",
  clock: "M12 4a8 8 0 1 0 0 16 8 8 0 0 0 0-16zM12 8v4l3 2",
  close: "M6 6l12 12M18 6L6 18",
  down: "M12 5v14M6 13l6 6 6-6",
  edit: "M4 20l1-4L16 5l3 3L8 19zM14 7l3 3",
  file: "M6 3h8l4 4v14H6zM14 3v4h4",
  forward: "M15 6l5 5-5 5M20 11H10a6 6 0 0 0-6 6v1",
  friends: "M9 5a3 3 0 1 0 0 6 3 3 0 0 0 0-6zM3 19a6 5 0 0 1 12 0M16 5a3 3 0 0 1 0 6M18 14.5a6 5 0 0 1 3 4.5",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  lobby: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM3 12h18M12 3q-7 9 0 18M12 3q7 9 0 18",
  more: "M4.4 12a.6.6 0 1 0 1.2 0 .6.6 0 0 0-1.2 0M11.4 12a.6.6 0 1 0 1.2 0 .6.6 0 0 0-1.2 0M18.4 12a.6.6 0 1 0 1.2 0 .6.6 0 0 0-1.2 0",
  plus: "M12 5v14M5 12h14",
  recall: "M5 7h14M9 7V4h6v3M7 7l1 13h8l1-13",
  reply: "M9 6l-5 5 5 5M4 11h10a6 6 0 0 1 6 6v1",
  room: "M7 4h10a3 3 0 0 1 3 3v10a3 3 0 0 1-3 3H7a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3zM8.5 8.5h.1M12 12h.1M15.5 15.5h.1",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5L20 20",
  send: "M12 19V5M6 11l6-6 6 6",
  thread: "M4 5h16v11H9l-5 4zM8 9h8M8 12h5",
};
export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

interface ButtonProps {
  name: IconName;
  label: string;
  onClick: () => void;
  badge?: number;
  isExpanded?: boolean;
}

export function IconButton(props: ButtonProps) {
  return (
    <button
      type="button"
      class={`icon-button ${props.name}`}
      aria-label={props.badge ? `${props.label}, ${props.badge} new` : props.label}
      aria-expanded={props.isExpanded}
      title={props.label}
      onClick={props.onClick}
    >
      <Icon name={props.name} />
      {Boolean(props.badge) && <span class="badge">{props.badge}</span>}
    </button>
  );
}
