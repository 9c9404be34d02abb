import type { ComponentChildren } from 'preact';
import { useEffect } from 'preact/hooks';
import { Icon, type IconName } from './icon.js';

interface Props {
  title: string;
  icon?: IconName;
  action?: ComponentChildren;
  children?: ComponentChildren;
}

export function Notice({ tone, title, icon = 'alert', action, children }: Props & { tone?: 'warn' | 'bad' }) {
  return (
    <div class="notice" data-tone={tone} role={tone === 'bad' ? 'alert' : 'status'}>
      <Icon name={icon} />
      <div>
        <strong>{title}</strong> {children}
      </div>
      {action}
    </div>
  );
}

/** Stands where content would be, and says why there is none. */
export function Empty({ title, icon = 'box', action, children }: Props) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      {children && <p>{children}</p>}
      {action}
    </div>
  );
}

export function Loading() {
  return (
    <div class="loading" role="status">
      <Icon name="spinner" /> Loading
    </div>
  );
}

/** For a view that keeps trying: `stale` says whether an earlier answer is still on the page. */
export function LoadFailure({ what, error, stale }: { what: string; error: Error; stale: boolean }) {
  return (
    <Notice tone={stale ? 'warn' : 'bad'} title={stale ? 'This may be out of date.' : `Cannot load ${what}.`}>
      {error.message}
    </Notice>
  );
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Tidemark`;
    return () => void (document.title = 'Tidemark');
  }, [title]);
}
