import { render } from 'preact';
import './styles/base.css';
import './styles/controls.css';
import './styles/data.css';
import './styles/shell.css';
import './styles/pages.css';
import { App } from './shell/app.tsx';
import { Connected } from './shell/connection.tsx';

render(
  <Connected>
    <App />
  </Connected>,
  document.body.appendChild(document.createElement('div')),
);
