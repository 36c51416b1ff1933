import type { ComponentChildren } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Values } from "../base/context.js";

const HOUR_MS = 3_600_000;
const DURATIONS = {
  "1 hour": HOUR_MS,
  "1 day": 24 * HOUR_MS,
  "1 week": 7 * 24 * HOUR_MS,
  "30 days": 30 * 24 * HOUR_MS,
  "Until lifted": 0,
};

interface FormProps {
  id?: string;
  class?: string;
  onSubmit: (values: Values, form: HTMLFormElement) => void;
  children: ComponentChildren;
}

export function Form({ onSubmit, ...props }: FormProps) {
  return (
    <form
      {...props}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit(Object.fromEntries(new FormData(event.currentTarget)) as Values, event.currentTarget);
      }}
    />
  );
}

interface FieldProps {
  label: string;
  name: string;
  value?: string;
  placeholder?: string;
  required?: boolean;
  maxLength?: number;
}

/** What is typed stays until `value` changes. */
export function Field({ label, value, ...input }: FieldProps) {
  return (
    <label>
      {label}
      <input key={value} defaultValue={value} autocomplete="off" spellcheck={false} dir="auto" {...input} />
    </label>
  );
}

interface ChoiceProps {
  label: string;
  name: string;
  value?: string;
  /** Each title, and its value. */
  options: Record<string, string | number>;
}

/** What is chosen stays until `value` changes. */
export function Choice({ label, name, value = "", options }: ChoiceProps) {
  const [chosen, choose] = useState(value);
  useLayoutEffect(() => choose(value), [value]);
  return (
    <label>
      {label}
      <select name={name} value={chosen} onChange={(event) => choose(event.currentTarget.value)}>
        {Object.entries(options).map(([title, each]) => (
          <option key={title} value={each}>
            {title}
          </option>
        ))}
      </select>
    </label>
  );
}

export const DurationChoice = () => (
  <Choice label="For how long" name="durationMs" value={String(DURATIONS["1 day"])} options={DURATIONS} />
);

/** The fields of a ban or a silence, which `termsIn` reads. */
export const SanctionFields = () => (
  <>
    <DurationChoice />
    <Field label="Reason, which they are not shown" name="reason" maxLength={255} />
  </>
);

export const termsIn = ({ durationMs, reason }: Values) => ({ durationMs: Number(durationMs), reason });

export function SearchForm(props: {
  label: string;
  value?: string;
  action?: string;
  onSearch: (query: string) => void;
}) {
  const { label, value, action = "Search" } = props;
  return (
    <Form class="inline search" onSubmit={({ query = "" }) => props.onSearch(query)}>
      <input
        key={value}
        type="search"
        name="query"
        aria-label={label}
        placeholder={label}
        defaultValue={value}
        autocomplete="off"
      />
      <button class="secondary">{action}</button>
    </Form>
  );
}
