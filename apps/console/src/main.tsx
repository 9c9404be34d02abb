import { render } from 'preact';
import { App } from './app.js';
import { outbox } from './send/outbox.js';
import './styles/base.css';
import './styles/shell.css';
import './styles/controls.css';
import './styles/lists.css';
import './styles/task.css';
import './styles/content.css';
import './styles/timeline.css';

render(<App />, document.body);
void outbox.forgetOld();
