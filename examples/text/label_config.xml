<View>
  <Text name="text" value="$text"/>
  <Header value="What is this message about?"/>
  <Choices name="topic" toName="text" choice="single" required="true" showInline="true">
    <Choice value="Billing"/>
    <Choice value="Delivery"/>
    <Choice value="Product"/>
    <Choice value="Something else"/>
  </Choices>
</View>
