<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
  <key id="w" for="edge" attr.name="weight" attr.type="double"/>
  <key id="b" for="edge" attr.name="bootScore" attr.type="double"/>
  <graph edgedefault="directed">
    <node id="s__lonely_t0"/>
    <node id="m__beta acid_t0"/>
    <node id="m__beta acid_tn"/>
    <node id="s__alba_tn"/>
    <edge id="e0" source="m__beta acid_t0" target="s__alba_tn">
      <data key="w">-0.125</data><data key="b">0.75</data>
    </edge>
    <edge id="e1" source="s__alba_tn" target="m__beta acid_tn">
      <data key="w">2.0</data><data key="b">0.5</data>
    </edge>
  </graph>
</graphml>
