package ${package};

#parse("/kinds/${kind}/AppTest.java")
