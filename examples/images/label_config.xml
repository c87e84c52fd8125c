<View>
  <Image name="image" value="$image" zoom="true"/>
  <Header value="Where was this taken?"/>
  <Choices name="scene" toName="image" choice="single" required="true" showInline="true">
    <Choice value="Coast"/>
    <Choice value="Forest"/>
    <Choice value="Mountains"/>
    <Choice value="Street"/>
    <Choice value="Indoors"/>
  </Choices>
</View>
