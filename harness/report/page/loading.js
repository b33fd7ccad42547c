// A page opened from disk may not fetch files, so data comes as scripts that call `cuescope.provide`.
const cuescope = {
  provide(value) {
    document.currentScript.provided = value;
  },
};

function load(path) {
  return new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: path });
    script.onload = () => resolve(script.provided);
    script.onerror = () => reject(new Error(`${path} is missing. Unzip the whole report folder before opening it.`));
    document.head.append(script);
    script.remove();
  });
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
