// Settings for Flower's own script, which reads them once the page is ready.
"use strict";

window.autorefresh = 1;

// The Tasks tab remembers its search and page. A link's filter, as that of "Its tasks", is for that visit alone.
if (location.search) {
  $(document).on("stateSaveParams.dt", (event, settings, state) => {
    state.search.search = "";
    state.start = 0;
  });
  $(document).on("stateLoadParams.dt", (event, settings, state) => {
    state.start = 0;
  });
}
