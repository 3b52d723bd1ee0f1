import { markup } from './markup.js';

export const BASE_STYLE = markup`
:root { color-scheme: light dark; --page: #fff; --ink: #1f2328; --muted: #59636e; --rule: #d8dee4; --soft: #f6f8fa;
  --booting: #c3cad3; --working: #3b82d6; --idle: #f2c15b; --hung: #a475e0; --bad: #cf222e; --good: #1a7f37 }
@media (prefers-color-scheme: dark) { :root { --page: #0d1117; --ink: #e6edf3; --muted: #9198a1; --rule: #30363d;
  --soft: #161b22; --booting: #59636e; --idle: #c99a2e; --bad: #ff6b64; --good: #3fb950 } }
* { box-sizing: border-box }
body { max-width: 96rem; margin: 0 auto; padding: 1.5rem; background: var(--page); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif }
article { margin-bottom: 2.5rem }
h1 { margin: 0; font-size: 1.4rem }
h2 { margin: 1.2rem 0 .4rem; font-size: 1.05rem }
h3 { margin: 0; font-size: 1rem }
p { margin: .3rem 0 }
ul { margin: 0 0 .8rem; padding-left: 1.2rem }
ul li { margin: .3rem 0 }
ul code { white-space: nowrap }
code, time { font: .88em ui-monospace, monospace; overflow-wrap: anywhere }
h3 code { font-weight: 600 }
summary { cursor: pointer }
footer, .muted { color: var(--muted); font-size: .85rem }
.bad { color: var(--bad); font-weight: 600 }
.good { color: var(--good); font-weight: 600 }
.caveat { padding: .3rem .7rem; border-left: 3px solid var(--idle); background: var(--soft) }

.columns { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(23rem, 100%), 1fr)); gap: .8rem; margin: .6rem 0 }
section { min-width: 0; padding: .8rem 1rem; border: 1px solid var(--rule); border-radius: 8px }

.scroll { overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .5rem; border-bottom: 1px solid var(--rule); text-align: right; white-space: nowrap }
th:first-child { padding-left: 0; font-weight: 400; text-align: left }
th[scope=col] { vertical-align: bottom; white-space: normal }

.booting { background: var(--booting); fill: var(--booting) }
.working { background: var(--working); fill: var(--working) }
.idle { background: var(--idle); fill: var(--idle) }
.legend { display: flex; flex-wrap: wrap; gap: .2rem 1.1rem; color: var(--muted); font-size: .82rem }
.legend span { display: flex; gap: .35rem; align-items: center }
.legend i { width: 18px; height: 11px }

.timeline { --gutter: min(13rem, 30%); position: relative; overflow: hidden }
.axis { position: absolute; inset: 0 0 0 var(--gutter); pointer-events: none }
.axis span { position: absolute; height: 100%; padding-left: 4px; border-left: 1px solid var(--rule);
  color: var(--muted); font-size: 11px; white-space: nowrap }
.axis + * { margin-top: 20px }
.row { display: grid; grid-template-columns: var(--gutter) 1fr }

.fleet { --gutter: 2.4rem }
.fleet svg { position: relative; width: 100%; height: 170px }
.fleet path { background: none }
.scale { display: flex; flex-direction: column; justify-content: space-between; padding-right: .4rem;
  color: var(--muted); font-size: 11px; line-height: 1; text-align: right }
@media (max-width: 40rem) { body { padding: .8rem } .axis span:nth-child(even) { display: none } }
`;
