import type { VNode } from 'preact';
import { useLocation } from 'preact-iso';
import { useEffect, useRef } from 'preact/hooks';
import { signOut } from '../api/session.js';
import { useCell } from '../cell.js';
import logo from '../logo.svg';
import { Icon } from '../ui/icon.js';
import { SECTIONS } from './sections.js';
import { nextTheme, theme } from './theme.js';

export function Sidebar(): VNode {
  const here = `/${useLocation().path.split('/')[1]}`;
  const nav = useRef<HTMLElement>(null);
  // On a narrow screen the sections scroll sideways.
  useEffect(() => {
    const link = nav.current?.querySelector<HTMLElement>('[aria-current]');
    if (link) nav.current?.scrollTo({ left: link.offsetLeft - 120 });
  }, [here]);

  return (
    <header class="sidebar">
      <a class="brand" href="/">
        <img src={logo} alt="" width={26} height={26} />
        hooklog
      </a>
      <nav ref={nav} aria-label="Sections">
        {SECTIONS.map(({ href, label, icon, key }) => (
          <a key={href} href={href} aria-current={href === here ? 'page' : undefined}>
            <Icon name={icon} />
            {label}
            <kbd aria-hidden="true">G {key.toUpperCase()}</kbd>
          </a>
        ))}
      </nav>
      <div class="account">
        <button class="plain" onClick={nextTheme}>
          <Icon name="theme" />
          <span>Theme: {useCell(theme)}</span>
        </button>
        <button class="plain" onClick={() => signOut()}>
          <Icon name="exit" />
          <span>Sign out</span>
        </button>
      </div>
    </header>
  );
}
