<View>
  <Audio name="audio" value="$audio"/>
  <Header value="What do you hear? Tick all that apply, or none."/>
  <Choices name="sound" toName="audio" choice="multiple" showInline="true">
    <Choice value="Alarm"/>
    <Choice value="Bell"/>
    <Choice value="Bird"/>
    <Choice value="Engine"/>
    <Choice value="Knocking"/>
    <Choice value="Siren"/>
    <Choice value="Whale song"/>
  </Choices>
</View>
