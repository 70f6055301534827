// A worker that posts a message at the interval that it is sent, in milliseconds.
onmessage = ({ data }) => setInterval(() => postMessage(null), data);
