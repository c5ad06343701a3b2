values:
  site: http://127.0.0.1:8000
  tea: Sencha
  boxes: 2
steps:
  - { action: open, url: "${site}/" }
  - { action: type, target: { role: textbox, name: User }, text: demo }
  - { action: type, target: { role: textbox, name: Password }, secret: password, submit: true }
  - { action: fill, target: { role: combobox, name: Tea }, value: "${tea}" }
  - { action: type, target: { role: textbox, name: Boxes }, text: "${boxes}" }
  - { action: fill, target: { role: checkbox, name: Express }, value: true }
  - { action: click, target: { role: button, name: Place order } }
  - { action: wait, text: Ordered }
  - { action: table, name: orders, containing: Delivery }
  - { action: click, target: { role: link, name: Price list } }
expect:
  text: Ordered ${boxes} boxes
  download: prices
