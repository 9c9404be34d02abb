import { chromium, type Browser } from 'playwright-core';
import { ensureChromium } from '../support/index.js';

export function launchChromium(): Promise<Browser> {
  return chromium.launch({ executablePath: ensureChromium() });
}
