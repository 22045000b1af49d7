import '@fontsource-variable/inter/wght.css';
import 'uplot/dist/uPlot.min.css';
import './styles/base.css';
import './styles/shell.css';
import './styles/controls.css';
import './styles/content.css';
import './styles/views.css';
import { render } from 'preact';
import { App } from './shell/app.js';

render(<App />, document.body);
