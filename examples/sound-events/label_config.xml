<View>
  <Audio name="audio" value="$audio"/>
  <Header value="What do you hear?"/>
  <Choices name="sound" toName="audio" choice="single" required="true" showInline="true">
    <Choice value="Alarm"/>
    <Choice value="Bell"/>
    <Choice value="Bird"/>
    <Choice value="Engine"/>
    <Choice value="Knocking"/>
    <Choice value="Siren"/>
    <Choice value="Whale song"/>
  </Choices>
</View>
