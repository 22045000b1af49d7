import { useLocation } from 'preact-iso';
import { useEffect } from 'preact/hooks';
import { SECTIONS } from './sections.js';

/** G and then a section's key goes there, and a slash goes to the view's search field. */
export function useShortcuts(): void {
  const location = useLocation();
  useEffect(() => {
    let previous = '';
    function onKey(event: KeyboardEvent): void {
      const typing =
        event.target instanceof Element && event.target.closest('input, textarea, select, dialog');
      if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
      const section = previous === 'g' && SECTIONS.find(({ key }) => key === event.key);
      const search = event.key === '/' && document.querySelector<HTMLElement>('input[type=search]');
      previous = event.key;
      if (section) location.route(section.href);
      if (search) {
        event.preventDefault();
        search.focus();
      }
    }
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);
}
