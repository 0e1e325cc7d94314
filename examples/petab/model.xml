<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model id="cycle" name="A phosphorylation cycle that a ligand drives">
    <listOfCompartments>
      <compartment id="cell" size="1" constant="true"/>
    </listOfCompartments>
    <listOfSpecies>
      <species id="protein" compartment="cell" initialConcentration="1"
               hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="phospho" compartment="cell" initialConcentration="0"
               hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
    </listOfSpecies>
    <listOfParameters>
      <parameter id="ligand" value="0" constant="true"/>
      <parameter id="basal" constant="true"/>
      <parameter id="gain" constant="true"/>
      <parameter id="Km" constant="true"/>
      <parameter id="k_off" constant="true"/>
    </listOfParameters>
    <listOfReactions>
      <reaction id="kinase" reversible="false">
        <listOfReactants>
          <speciesReference species="protein" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <listOfProducts>
          <speciesReference species="phospho" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/>
              <ci>cell</ci>
              <apply><plus/><ci>basal</ci><apply><times/><ci>gain</ci><ci>ligand</ci></apply></apply>
              <apply><divide/><ci>protein</ci><apply><plus/><ci>Km</ci><ci>protein</ci></apply></apply>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="phosphatase" reversible="false">
        <listOfReactants>
          <speciesReference species="phospho" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <listOfProducts>
          <speciesReference species="protein" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply><times/><ci>cell</ci><ci>k_off</ci><ci>phospho</ci></apply>
          </math>
        </kineticLaw>
      </reaction>
    </listOfReactions>
  </model>
</sbml>
