"""Runs in Blender: writes .blend files of known content into the folder given."""

import sys
from pathlib import Path

import bpy

folder = Path(sys.argv[1])


def start():
    bpy.ops.wm.read_factory_settings(use_empty=True)


def save(name, compress=False):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / name), compress=compress, relative_remap=False)


def cube(x, shader="ShaderNodeBsdfPrincipled", colour=(1, 1, 1), feed=None):
    bpy.ops.mesh.primitive_cube_add(size=1, location=(x, 0, 0))
    material = bpy.data.materials.new("paint")
    bpy.context.object.data.materials.append(material)
    nodes, links = material.node_tree.nodes, material.node_tree.links
    surface = nodes.new(shader)
    surface.inputs[0].default_value = (*colour, 1)
    links.new(surface.outputs[0], nodes["Material Output"].inputs[0])
    if feed:
        links.new(feed(nodes).outputs[0], surface.inputs[0])
    return bpy.context.object


def image_beside(nodes):
    node = nodes.new("ShaderNodeTexImage")
    node.image = bpy.data.images.new("map", 1, 1)
    node.image.source, node.image.filepath = "FILE", "//maps/skin.png"
    return node


def checker(nodes):
    node = nodes.new("ShaderNodeTexChecker")
    node.inputs["Color1"].default_value, node.inputs["Color2"].default_value = (1, 0, 0, 1), (0, 0, 1, 1)
    node.inputs["Scale"].default_value = 2
    return node


start()
cube(0, colour=(1, 0, 0)).scale.z = 9
cube(2, "ShaderNodeBsdfDiffuse", (0, 1, 0))
cube(4, feed=image_beside)
cube(6, feed=checker)
repeated = cube(8).modifiers.new("twice", "ARRAY")
repeated.show_viewport = False
cube(-20).hide_render = True
out_of_sight = cube(12)
out_of_sight.hide_set(True)
out_of_sight.hide_viewport = True
bpy.ops.curve.primitive_bezier_circle_add(radius=0.5, location=(14, 0, 0))
bpy.context.object.data.dimensions, bpy.context.object.data.fill_mode = "2D", "BOTH"
bpy.ops.object.light_add()
save("toys/row/row_000/row_000.blend", compress=True)

start()
trace = f"open({str(folder / 'script ran')!r}, 'w').close()"
script = bpy.data.texts.new("start.py")
script.write(trace)
script.use_module = True
cube(0).driver_add("location", 0).driver.expression = f"{trace} or 0"
save("scripted.blend")
(folder / "script ran").unlink(missing_ok=True)
bpy.ops.wm.open_mainfile(filepath=str(folder / "scripted.blend"), use_scripts=True)
(folder / "script ran").rename(folder / "script ran when allowed")
