<View>
  <Audio name="audio" value="$audio"/>
  <Header value="How does the speaker sound?"/>
  <Choices name="emotion" toName="audio" choice="single" required="true" showInline="true">
    <Choice value="Neutral"/>
    <Choice value="Happy"/>
    <Choice value="Sad"/>
    <Choice value="Angry"/>
    <Choice value="Afraid"/>
    <Choice value="Surprised"/>
  </Choices>
</View>
