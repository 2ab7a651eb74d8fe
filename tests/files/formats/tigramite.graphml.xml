<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
  <key id="w" for="edge" attr.name="weight" attr.type="float"/>
  <key id="b" for="edge" attr.name="bootscore" attr.type="float"/>
  <graph edgedefault="directed">
    <node id="s__lonely_ti"/>
    <node id="m__beta acid_ti"/>
    <node id="m__beta acid_ti+1"/>
    <node id="s__alba_ti+1"/>
    <edge id="0" source="m__beta acid_ti" target="s__alba_ti+1">
      <data key="w">-0.125</data><data key="b">0.75</data>
    </edge>
    <edge id="0" source="s__alba_ti+1" target="m__beta acid_ti+1">
      <data key="w">2.0</data><data key="b">0.5</data>
    </edge>
  </graph>
</graphml>
