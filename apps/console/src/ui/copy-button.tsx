import { useState } from 'preact/hooks';
import { Icon } from './icon.js';

export function CopyButton({ what, text }: { what: string; text: () => string }) {
  const [result, setResult] = useState<'check' | 'cross'>();
  // A page that is served over plain HTTP has no clipboard.
  if (!isSecureContext) return null;
  const show = (icon: typeof result) => {
    setResult(icon);
    setTimeout(() => setResult(undefined), 1500);
  };
  const copy = () =>
    void navigator.clipboard.writeText(text()).then(
      () => show('check'),
      () => show('cross'),
    );
  return (
    <button type="button" class="quiet" aria-label={`Copy ${what}`} title={`Copy ${what}`} onClick={copy}>
      <Icon name={result ?? 'copy'} />
    </button>
  );
}
