// The console's tests, in one process so that they share one browser. scripts/check-console runs them.

import "./chat.mjs";
import "./failures.mjs";
import "./inspecting.mjs";
import "./inbox.mjs";
import "./memory.mjs";
import "./rules.mjs";
import "./signing_in.mjs";
import "./screens.mjs";
