// A player's messages on their way to the site. They go one at a time, so that they keep their order, and each goes
// again until the site has replied. Its key lets the site store it once, however often it arrives.
const RETRY_MS = 700;

// `crypto.randomUUID` is missing on a page that is served over plain HTTP, as in a lab's own network.
const newKey = () => [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("-");

export class Outbox {
  lastNumber = 0; // of the latest message that the site has stored
  #isSending = false;

  // `send(message)` gives the site's receipt, or nothing if none came. `onChange()` follows every change of `messages`,
  // and `onRefusal(error, texts)` gets back a refused text with all that were waiting behind it.
  constructor(messages, { send, onChange, onRefusal }) {
    Object.assign(this, { messages, send, onChange, onRefusal, isPaused: true });
    setInterval(() => this.deliver(), RETRY_MS);
  }

  add(message) {
    this.messages.push({ ...message, key: newKey() });
    this.onChange();
    this.deliver();
  }

  // A stored message stays until the conversation shows it, or has moved on to another round.
  dropShown(lastNumber, round) {
    this.messages = this.messages.filter((each) => !each.number || (each.number > lastNumber && each.round === round));
  }

  async deliver() {
    const message = this.messages.find((each) => !each.number);
    if (!message || this.#isSending || this.isPaused) return;
    this.#isSending = true;
    const receipt = await this.send(message);
    this.#isSending = false;
    if (receipt?.number) {
      this.lastNumber = message.number = receipt.number;
    } else if (receipt?.error) {
      const refused = this.messages.splice(this.messages.indexOf(message));
      this.onRefusal(receipt.error, refused.map((each) => each.text));
    } else {
      return;
    }
    this.onChange();
    this.deliver();
  }
}
