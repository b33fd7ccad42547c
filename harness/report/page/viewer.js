// Draws meshes into several canvases from one shared viewpoint, with a single WebGL context.
const VERTEX_SHADER = `#version 300 es
in vec3 position, normal, colour;
in vec2 uv;
uniform mat3 axes;
uniform float reach, zoom;
out vec3 place, facing, tint;
out vec2 texel;
const float DISTANCE = 3.8;
void main() {
  place = axes * position * reach;
  facing = axes * normal;
  tint = colour;
  texel = uv;
  float depth = DISTANCE - place.z;
  gl_Position = vec4(place.xy * zoom * 3.5, 1.02 * depth - 0.2, depth);
}`;

const FRAGMENT_SHADER = `#version 300 es
precision highp float;
in vec3 place, facing, tint;
in vec2 texel;
uniform sampler2D picture;
uniform vec4 plain;
uniform bool coloured;
out vec4 pixel;
void main() {
  // Smooth where the surface is, and faceted at creases. Faces may point either way.
  vec3 facet = normalize(cross(dFdx(place), dFdy(place)));
  vec3 blended = facing / max(length(facing), 1e-20);
  float agreement = dot(blended, facet);
  vec3 normal = abs(agreement) > 0.85 ? blended * sign(agreement) : facet;
  float key = max(dot(normal, normalize(vec3(-0.45, 0.65, 0.6))), 0.0);
  float light = coloured ? 0.5 + 0.2 * abs(normal.z) + 0.4 * key : 0.3 + 0.25 * abs(normal.z) + 0.55 * key;
  vec3 base = coloured ? tint * texture(picture, texel).rgb : plain.rgb;
  vec3 sheen = (1.0 - base) * 0.2 * key * key; // lets a black surface show its shape
  pixel = vec4(min(base * light + sheen, 1.0) * plain.a, plain.a);
}`;

const CLAY = [0.8, 0.8, 0.78, 1];
const GHOST = [0, 0.55, 0.9, 0.35];

function unpacked(text, Type) {
  return new Type(Uint8Array.from(atob(text), (character) => character.charCodeAt(0)).buffer);
}

function vertexNormals(positions, faces) {
  const normals = new Float32Array(positions.length);
  for (let face = 0; face < faces.length; face += 3) {
    const [a, b, c] = [3 * faces[face], 3 * faces[face + 1], 3 * faces[face + 2]];
    for (let axis = 0; axis < 3; axis++) {
      const [u, v] = [(axis + 1) % 3, (axis + 2) % 3];
      const area =
        (positions[b + u] - positions[a + u]) * (positions[c + v] - positions[a + v]) -
        (positions[b + v] - positions[a + v]) * (positions[c + u] - positions[a + u]);
      for (const corner of [a, b, c]) normals[corner + axis] += area;
    }
  }
  return normals;
}

class Viewer {
  static create() {
    const gl = document.createElement("canvas").getContext("webgl2");
    return gl && new Viewer(gl);
  }

  constructor(gl) {
    this.gl = gl;
    this.panes = [];
    this.releases = [];
    this.options = { colour: true, overlay: false };
    this.program = gl.createProgram();
    for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX_SHADER], [gl.FRAGMENT_SHADER, FRAGMENT_SHADER]]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    }
    gl.linkProgram(this.program);
    gl.useProgram(this.program);
    gl.enable(gl.DEPTH_TEST);
    gl.enable(gl.BLEND);
    gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
  }

  // Decoding comes apart from `show`, so that a slow mesh cannot appear after the user has moved on.
  static async decoded(mesh) {
    for (const part of mesh.parts.filter((each) => each.texture)) {
      part.image = element("img", { src: part.texture });
      await part.image.decode();
    }
    return mesh;
  }

  // Each pane is {canvas, mesh, isTruth}; `camera` is the azimuth and elevation to start from.
  show(panes, camera) {
    this.releases.splice(0).forEach((release) => release());
    this.panes = panes.map((pane) => ({ ...pane, parts: pane.mesh.parts.map((part) => this.upload(part)) }));
    this.panes.forEach((pane) => this.listen(pane.canvas));
    this.camera = camera;
    this.reset();
  }

  reset() {
    [this.azimuth, this.elevation, this.zoom] = [...this.camera, 1];
    this.draw();
  }

  turn(across, down) {
    this.azimuth -= across;
    this.elevation = Math.max(-90, Math.min(90, this.elevation + down));
    this.draw();
  }

  listen(canvas) {
    canvas.onpointerdown = (start) => {
      let last = start;
      canvas.setPointerCapture(start.pointerId);
      canvas.onpointermove = (event) => {
        this.turn(0.6 * (event.clientX - last.clientX), 0.6 * (event.clientY - last.clientY));
        last = event;
      };
    };
    canvas.onlostpointercapture = () => (canvas.onpointermove = null);
    canvas.onkeydown = (event) => {
      const step = { ArrowLeft: [-15, 0], ArrowRight: [15, 0], ArrowUp: [0, -15], ArrowDown: [0, 15] }[event.key];
      if (!step) return;
      event.preventDefault();
      this.turn(...step);
    };
    const magnify = (event) => {
      event.preventDefault();
      this.zoom = Math.max(0.3, Math.min(8, this.zoom * Math.exp(-event.deltaY / 800)));
      this.draw();
    };
    canvas.addEventListener("wheel", magnify, { passive: false });
  }

  upload(part) {
    const gl = this.gl;
    const [positions, faces] = [unpacked(part.positions, Int16Array), unpacked(part.faces, Uint16Array)];
    const [array, texture] = [gl.createVertexArray(), gl.createTexture()];
    this.releases.push(() => gl.deleteVertexArray(array), () => gl.deleteTexture(texture));
    gl.bindVertexArray(array);
    const fill = (target, values) => {
      const buffer = gl.createBuffer();
      this.releases.push(() => gl.deleteBuffer(buffer));
      gl.bindBuffer(target, buffer);
      gl.bufferData(target, values, gl.STATIC_DRAW);
    };
    const attribute = (name, values, size, type) => {
      const location = gl.getAttribLocation(this.program, name);
      fill(gl.ARRAY_BUFFER, values);
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, size, type, type !== gl.FLOAT, 0, 0);
    };
    fill(gl.ELEMENT_ARRAY_BUFFER, faces);
    attribute("position", positions, 3, gl.SHORT);
    attribute("normal", vertexNormals(positions, faces), 3, gl.FLOAT);
    attribute("colour", unpacked(part.colours, Uint8Array), 3, gl.UNSIGNED_BYTE);
    gl.bindTexture(gl.TEXTURE_2D, texture);
    if (part.image) {
      attribute("uv", unpacked(part.uv, Float32Array), 2, gl.FLOAT);
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, part.image);
      const wraps = { repeat: gl.REPEAT, clamp: gl.CLAMP_TO_EDGE, mirror: gl.MIRRORED_REPEAT };
      gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_S, wraps[part.wrap[0]]);
      gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_T, wraps[part.wrap[1]]);
    } else {
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, 1, 1, 0, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4).fill(255));
    }
    gl.generateMipmap(gl.TEXTURE_2D);
    return { array, texture, count: faces.length };
  }

  uniform(name) {
    return this.gl.getUniformLocation(this.program, name);
  }

  draw() {
    const gl = this.gl;
    const [azimuth, elevation] = [this.azimuth, this.elevation].map((degrees) => (degrees * Math.PI) / 180);
    const [sin, cos, rise, level] = [Math.sin(azimuth), Math.cos(azimuth), Math.sin(elevation), Math.cos(elevation)];
    const axes = [cos, 0, -sin, -rise * sin, level, -rise * cos, level * sin, rise, level * cos];
    gl.uniformMatrix3fv(this.uniform("axes"), true, axes);
    gl.uniform1f(this.uniform("zoom"), this.zoom);
    const truth = this.panes.find((pane) => pane.isTruth);
    for (const pane of this.panes) {
      const side = Math.max(1, Math.round(pane.canvas.clientWidth * Math.max(2, devicePixelRatio)));
      if (gl.canvas.width !== side || gl.canvas.height !== side) gl.canvas.width = gl.canvas.height = side;
      gl.viewport(0, 0, side, side);
      gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
      const overlaid = this.options.overlay && truth && pane !== truth;
      this.paint(pane, this.options.colour && pane.mesh.coloured && !overlaid, CLAY);
      if (overlaid) this.paint(truth, false, GHOST);
      pane.canvas.width = pane.canvas.height = side;
      pane.canvas.getContext("2d").drawImage(gl.canvas, 0, 0);
    }
  }

  paint(pane, coloured, plain) {
    const gl = this.gl;
    gl.uniform1f(this.uniform("reach"), pane.mesh.reach);
    gl.uniform1i(this.uniform("coloured"), coloured);
    gl.uniform4fv(this.uniform("plain"), plain);
    // Depth goes first, so that only the nearest layer of a see-through surface is blended.
    for (const withColour of plain[3] < 1 ? [false, true] : [true]) {
      gl.colorMask(withColour, withColour, withColour, withColour);
      gl.depthFunc(gl.LEQUAL);
      for (const part of pane.parts) {
        gl.bindVertexArray(part.array);
        gl.bindTexture(gl.TEXTURE_2D, part.texture);
        gl.drawElements(gl.TRIANGLES, part.count, gl.UNSIGNED_SHORT, 0);
      }
    }
  }
}
