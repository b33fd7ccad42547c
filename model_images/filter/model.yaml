name: filter
kind: editor
summary: Six styles by classical image filters, with no weights and no GPU
family: editor
version: 1
embedded: true
timeout: 60
options:
  style: ink_wash # or line_art, pointillism, flat_design, oil_painting, sculpture
