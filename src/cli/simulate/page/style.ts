import { markup } from '../../page/markup.js';

export const STYLE = markup`
.badges { display: flex; flex-wrap: wrap; gap: .3rem; margin-bottom: .6rem }
.badge { padding: 0 .6rem; border: 1px solid; border-radius: 1rem; font-size: .8rem }

.results { gap: 0 2.5rem }
.sample { border-bottom: 1px solid var(--rule) }
.sample > summary { padding: .3rem 0 }
.sample section > p { font-size: .85rem }

th[scope=col]:first-child { font: .75rem ui-monospace, monospace; overflow-wrap: anywhere }
th.part { padding-left: 1.2rem; color: var(--muted) }

.hung { background: var(--hung); fill: var(--hung) }
.kill { fill: var(--bad) }
.flag { background: var(--ink) }
.wrong { background: var(--bad) }
.decision, .removal { width: 9px; height: 9px; border: 1.5px solid var(--ink); border-radius: 50%; background: var(--page) }
.removal { border-radius: 0; background: var(--ink) }
.legend .flag, .legend .wrong { height: 3px }

summary.row:hover { background: var(--soft) }
.name { overflow: hidden; padding-right: .5rem; font-size: 12px; line-height: 18px; text-overflow: ellipsis; white-space: nowrap }
.track { position: relative; height: 22px }
.track > * { position: absolute }
.track i { top: 2px; height: 13px; min-width: 1px }
.track .flag, .track .wrong { top: 16px; height: 3px }
.track b { top: 5px; width: 7px; height: 7px; margin-left: -3px }
.track em { margin-left: 9px; color: var(--bad); font: 600 12px/17px system-ui, sans-serif; white-space: nowrap }
.timeline ol { position: relative; margin: .2rem 0 .6rem; padding: .5rem .8rem; border-radius: 6px;
  background: var(--soft); font-size: .85rem; list-style: none; overflow-wrap: anywhere }

.annotated { --gutter: 6px }
.annotated .name { position: relative; grid-column: 2; font-weight: 600 }
.annotated .track { grid-column: 2; height: 78px }
.annotated .track i { height: 22px }
.annotated .track .flag, .annotated .track .wrong { top: 26px; height: 4px }
.annotated .track b { top: 9px; width: 9px; height: 9px; margin-left: -4px }
.annotated .track em { line-height: 26px }
.track small { position: absolute; top: 0; left: 2px; margin-top: 7px; padding: 16px 0 0 4px;
  border-left: 1px solid #8888; background: var(--page) content-box; font: 11px/14px ui-monospace, monospace; white-space: nowrap }
.track .line-0 { z-index: 2 }
.track .line-1 { z-index: 1; padding-top: 30px }
.track .line-2 { padding-top: 44px }
@media (max-width: 40rem) { .track small { display: none } }
`;
