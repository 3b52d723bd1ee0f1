import { markup } from './markup.js';

export const STYLE = markup`
:root { color-scheme: light dark; --page: #fff; --ink: #1f2328; --muted: #59636e; --rule: #d8dee4; --soft: #f6f8fa;
  --booting: #c3cad3; --working: #3b82d6; --idle: #f2c15b; --hung: #a475e0; --bad: #cf222e; --good: #1a7f37;
  --gutter: 5.5rem }
@media (prefers-color-scheme: dark) { :root { --page: #0d1117; --ink: #e6edf3; --muted: #9198a1; --rule: #30363d;
  --soft: #161b22; --booting: #59636e; --idle: #c99a2e; --bad: #ff6b64; --good: #3fb950 } }
* { box-sizing: border-box }
body { max-width: 72rem; margin: 0 auto; padding: 1.5rem; background: var(--page); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif }
article { margin-bottom: 2.5rem }
h1 { margin: 0; font-size: 1.4rem }
h2 { display: flex; flex-wrap: wrap; gap: .3rem .6rem; align-items: center; margin: 0 0 .5rem; font-size: 1rem }
p { margin: .3rem 0 }
code, time { font: .88em ui-monospace, monospace; overflow-wrap: anywhere }
h2 code { font-weight: 600 }
summary { cursor: pointer }
section { margin-top: .8rem; padding: .8rem 1rem; border: 1px solid var(--rule); border-radius: 8px }
footer, .muted, small { color: var(--muted); font-size: .85rem }
.bad { color: var(--bad); font-weight: 600 }
.good { color: var(--good); font-weight: 600 }
.badge { padding: 0 .6rem; border: 1px solid; border-radius: 1rem; font-size: .8rem }

.scroll { margin: 1rem 0; overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
caption { text-align: left }
th, td { padding: .3rem .5rem; border-bottom: 1px solid var(--rule); text-align: right }
th[scope=col] { color: var(--muted); font-size: .78rem; font-weight: 500; vertical-align: bottom }
th[scope=row] code { font-weight: 600; overflow-wrap: normal }

.booting { background: var(--booting); fill: var(--booting) }
.working { background: var(--working); fill: var(--working) }
.idle { background: var(--idle); fill: var(--idle) }
.hung { background: var(--hung); fill: var(--hung) }
.flag { background: var(--ink) }
.lie { background: var(--bad) }
.decision, .removal { width: 9px; height: 9px; border: 1.5px solid var(--ink); border-radius: 50%; background: var(--page) }
.removal { border-radius: 0; background: var(--ink) }
.legend { display: flex; flex-wrap: wrap; gap: .2rem 1.1rem; color: var(--muted); font-size: .82rem }
.legend span { display: flex; gap: .35rem; align-items: center }
.legend i { width: 18px; height: 11px }
.legend .flag, .legend .lie { height: 3px }

.timeline { position: relative; overflow: hidden }
.axis { position: absolute; inset: 0 0 0 var(--gutter); pointer-events: none }
.axis span { position: absolute; height: 100%; padding-left: 4px; border-left: 1px solid var(--rule);
  color: var(--muted); font-size: 11px; white-space: nowrap }
.axis + * { margin-top: 20px }
.row { display: grid; grid-template-columns: var(--gutter) 1fr }
.row:hover { background: var(--soft) }
.track { position: relative; height: 22px }
.track > * { position: absolute }
.track i { top: 2px; height: 13px; min-width: 1px }
.track .flag, .track .lie { top: 16px; height: 3px }
.track b { top: 5px; width: 7px; height: 7px; margin-left: -3px }
.track em { margin-left: 9px; color: var(--bad); font: 600 12px/17px system-ui, sans-serif; white-space: nowrap }
.annotated .track { height: 64px }
.annotated .track i { height: 22px }
.annotated .track .flag, .annotated .track .lie { top: 26px; height: 4px }
.annotated .track b { top: 9px; width: 9px; height: 9px; margin-left: -4px }
.annotated .track em, .annotated .row > code { line-height: 26px }
.track small { position: absolute; top: 0; left: 2px; margin-top: 7px; padding: 16px 0 0 4px;
  border-left: 1px solid var(--muted); color: var(--ink); font: 11px/14px ui-monospace, monospace; white-space: nowrap }
.track .line-1 { padding-top: 30px; border-color: #8886 }
.timeline ol { position: relative; margin: .2rem 0 .6rem var(--gutter); padding: .5rem .8rem; border-radius: 6px;
  background: var(--soft); font-size: .85rem; list-style: none }

.overview { margin-bottom: .6rem }
.overview:hover { background: none }
.overview small { padding-right: .5rem; font-size: 11px }
.overview .track, .overview svg, .overview a { height: 130px }
.overview svg { width: 100%; background: none }
.overview path { background: none }
.overview a:hover { background: #8885 }
.overview .kill { top: 0; width: 2px; height: 10px; margin: 0; background: var(--bad) }
.notable { margin: .2rem 0 }
.notable > .timeline { margin-top: .4rem }
.groups { display: flex; flex-wrap: wrap; gap: 4px }
.groups > details > summary { width: fit-content; padding: 0 .4rem; border: 1px solid var(--rule); border-radius: 4px;
  font: 12px/20px ui-monospace, monospace; list-style: none }
.groups > details[open] { width: 100%; margin: .4rem 0 }
.groups > details[open] > summary { margin-bottom: .3rem; background: var(--ink); color: var(--page) }
.groups [id] { scroll-margin-top: 3rem }
@media (max-width: 40rem) { body { padding: .8rem } h2 { font-size: .85rem } .axis span:nth-child(even), .track small { display: none } }
`;
