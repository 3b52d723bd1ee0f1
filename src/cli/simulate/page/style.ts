import { markup } from './markup.js';

export const STYLE = markup`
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
.badges { display: flex; flex-wrap: wrap; gap: .3rem; margin-bottom: .6rem }
.badge { padding: 0 .6rem; border: 1px solid; border-radius: 1rem; font-size: .8rem }
.caveat { padding: .3rem .7rem; border-left: 3px solid var(--idle); background: var(--soft) }

.columns { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(23rem, 100%), 1fr)); gap: .8rem; margin: .6rem 0 }
.results { gap: 0 2.5rem }
section { min-width: 0; padding: .8rem 1rem; border: 1px solid var(--rule); border-radius: 8px }
.sample { border-bottom: 1px solid var(--rule) }
.sample > summary { padding: .3rem 0 }
.sample section > p { font-size: .85rem }

.scroll { overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .5rem; border-bottom: 1px solid var(--rule); text-align: right; white-space: nowrap }
th:first-child { padding-left: 0; font-weight: 400; text-align: left }
th[scope=col] { vertical-align: bottom; white-space: normal }
th[scope=col]:first-child { font: .75rem ui-monospace, monospace; overflow-wrap: anywhere }
th.part { padding-left: 1.2rem; color: var(--muted) }

.booting { background: var(--booting); fill: var(--booting) }
.working { background: var(--working); fill: var(--working) }
.idle { background: var(--idle); fill: var(--idle) }
.hung { background: var(--hung); fill: var(--hung) }
.kill { fill: var(--bad) }
.flag { background: var(--ink) }
.wrong { background: var(--bad) }
.decision, .removal { width: 9px; height: 9px; border: 1.5px solid var(--ink); border-radius: 50%; background: var(--page) }
.removal { border-radius: 0; background: var(--ink) }
.legend { display: flex; flex-wrap: wrap; gap: .2rem 1.1rem; color: var(--muted); font-size: .82rem }
.legend span { display: flex; gap: .35rem; align-items: center }
.legend i { width: 18px; height: 11px }
.legend .flag, .legend .wrong { height: 3px }

.timeline { --gutter: min(13rem, 30%); position: relative; overflow: hidden }
.axis { position: absolute; inset: 0 0 0 var(--gutter); pointer-events: none }
.axis span { position: absolute; height: 100%; padding-left: 4px; border-left: 1px solid var(--rule);
  color: var(--muted); font-size: 11px; white-space: nowrap }
.axis + * { margin-top: 20px }
.row { display: grid; grid-template-columns: var(--gutter) 1fr }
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

.fleet { --gutter: 2.4rem }
.fleet svg { position: relative; width: 100%; height: 170px }
.fleet path { background: none }
.scale { display: flex; flex-direction: column; justify-content: space-between; padding-right: .4rem;
  color: var(--muted); font-size: 11px; line-height: 1; text-align: right }
@media (max-width: 40rem) { body { padding: .8rem } .axis span:nth-child(even), .track small { display: none } }
`;
