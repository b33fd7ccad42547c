# The learned reference models beside the control, under every condition that needs no GPU. See docs/sixview.md.
objects:
  - folder: ../data/gso
    only:
      - Android_Figure_Panda
      - BUNNY_RACER
      - Breyer_Horse_Of_The_Year_2015
      - Cole_Hardware_Hammer_Black
      - Cole_Hardware_School_Bell_Solid_Brass_38
      - Diamond_Visions_Scissors_Red
      - Granimals_20_Wooden_ABC_Blocks_Wagon
      - Magnifying_Glassassrt
      - Nintendo_Mario_Action_Figure
      - Razer_Kraken_Pro_headset_Full_size_Black_with_cable
      - Room_Essentials_Mug_White_Yellow
      - Room_Essentials_Salad_Plate_Turquoise
      - SCHOOL_BUS
      - Schleich_African_Black_Rhino
      - Schleich_Bald_Eagle
      - Schleich_Spinosaurus_Action_Figure
      - Sterilite_Caddy_Blue_Sky_17_58_x_12_58_x_9_14
      - TURBOPROP_AIRPLANE_WITH_PILOT
      - Womens_Bluefish_2Eye_Boat_Shoe_in_Tan
      - Womens_Multi_13
lighting: ../data/hdri
textures: ../data/textures
models: [sixview, sixview-robust, inflate]
cues:
  - repeat
  - texture
  - shading/baked
  - shading/checker
  - shading/perlin
  - shading/photo
  - shading/gray
  - lighting
  - perspective
  - silhouette
  - occlusion
  - edges/canny
  - edges/soft
  - continuity
  - filter
  - shape
