<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
  <key id="l" for="edge" attr.name="link" attr.type="string"/>
  <key id="b" for="edge" attr.name="bootscore" attr.type="string"/>
  <graph edgedefault="directed">
    <node id="s__alba_ti"/>
    <node id="s__bruna_ti"/>
    <node id="s__alba_ti+1"/>
    <node id="s__bruna_ti+1"/>
    <edge id="0" source="s__alba_ti" target="s__bruna_ti+1">
      <data key="l">--&gt;</data><data key="b">0.6000</data>
    </edge>
    <edge id="1" source="s__alba_ti" target="s__bruna_ti+1">
      <data key="l">o-&gt;</data><data key="b">0.3000</data>
    </edge>
    <edge id="0" source="s__alba_ti+1" target="s__bruna_ti+1">
      <data key="l">o-o</data><data key="b">0.2000</data>
    </edge>
    <edge id="0" source="s__alba_ti" target="s__bruna_ti">
      <data key="l">o-o</data><data key="b">0.2000</data>
    </edge>
  </graph>
</graphml>
