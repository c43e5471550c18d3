package ${package};

#parse("/kinds/${kind}/App.java")
