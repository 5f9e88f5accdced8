"""The words around a kind's own, which say whose data a column holds or that it holds none."""

PEOPLE = """
    person people persons individual customer cust client user usr member employee emp staff worker
    personnel patient student stu pupil teacher instructor professor faculty tutor contact lead
    prospect subscriber applicant candidate guest visitor passenger traveler traveller driver rider
    buyer seller shopper payer payee recipient sender receiver owner holder author editor reviewer
    manager supervisor director ceo president chairman secretary assistant representative rep
    salesperson salesman doctor physician nurse dentist lawyer engineer technician pilot captain
    player athlete coach referee actor actress artist singer musician composer writer journalist
    donor volunteer voter citizen resident tenant landlord borrower beneficiary dependent spouse
    mother father guardian husband wife friend attendee participant respondent consumer cardholder
    leader donator delegate governor tourist professional
    personal policyholder insured claimant victim suspect inmate assignee requester approver creator
    admin administrator courier contractor clerk cashier officer advisor alumni children profile
    kunde kundin benutzer nutzer mitarbeiter angestellte mitglied kontakt schüler lehrer bewerber
    gast gäste fahrer empfänger absender inhaber käufer arzt ärzte autor teilnehmer mieter
    personne utilisateur employé salarié membre étudiant élève enseignant candidat abonné adhérent
    destinataire titulaire médecin auteur conducteur responsable acheteur
    persona cliente usuario empleado trabajador miembro socio paciente estudiante alumno profesor
    contacto candidato huésped pasajero conductor destinatario titular médico comprador vendedor
    pessoa funcionário empregado colaborador membro aluno contato hóspede passageiro motorista
    responsável utilizador
    utente dipendente impiegato paziente studente docente contatto ospite passeggero titolare autore
    anagrafica
    persoon personen klant gebruiker medewerker werknemer lid leden patiënt leerling docent
    contactpersoon ontvanger eigenaar huurder
    клиент пользователь сотрудник работник покупатель пациент студент ученик контакт человек люди
    получатель отправитель водитель владелец абонент автор врач klient klienty
    sotrudnik klienci użytkownik kund kunder müşteri müşteriler 고객 회원 사용자 직원
    客户 客戶 顾客 用户 用戶 员工 員工 会员 會員 患者 病人 学生 教师 人员 司机 乘客
    顧客 ユーザー ユーザ 従業員 社員 会員 生徒 利用者 お客様
"""
"""Those whom data is about."""

PERSONAL = """
    home billing bill shipping ship delivery mailing residential residence private privat
    address addr adresse dirección endereço indirizzo adres anschrift адрес 地址 住所
"""
"""Words that tie a place to a person, as `billing_city` and `city` in `addresses` do."""

THINGS = """
    company business organization organisation org firm vendor supplier manufacturer publisher brand
    store shop branch office warehouse factory plant facility site building venue stadium airport
    station hotel restaurant school college university campus hospital bank museum theater cinema
    park department dept club county region product item article server host node pod cluster
    gateway proxy network subnet router wallet animal pet dog cat horse breed dogs cats pets
    merchant shoe clothing apparel
    firma unternehmen lieferant filiale lager produkt artikel abteilung standort
    entreprise société fournisseur magasin entrepôt produit agence
    empresa proveedor tienda almacén sucursal producto fornecedor loja produto
    azienda fornitore negozio magazzino prodotto bedrijf leverancier winkel magazijn afdeling
    компания организация поставщик магазин склад товар продукт
    公司 企业 供应商 门店 仓库 商品 产品 会社 店舗 倉庫 製品
"""
"""What is no person, though it may have a name, an address or an age."""

RECORDS = """
    event campaign application app contract service project job task plan course class team group
    role category tag file folder table column database schema memory web url repo repository
    package method module model device movie film book song album game car aircraft
    cars apps jobs tags
"""
"""What is no person either, but whose table may well have a person's address beside its name."""

ABOUT = """
    is has can should use uses allow allows accepts require requires needs show hide enable
    count cnt total sum avg average mean median min max minimum maximum pct percent ratio
    type kind status flag flg ind indicator opt optin optout consent length len size attempts
    expiry expires expiration ttl timeout date time timestamp at ts dt days hours tokens
    ist hat anzahl typ art datum est nb nbre statut tiene tipo estado fecha cantidad tem possui qtd
    quantidade stato heeft aantal soort
    есть тип статус количество дата 是否 类型 状态 数量 次数 时间 日期 フラグ 種別 区分 有無 日時
"""
"""Words that make a column a fact about the data, as in `has_email` and `phone_type`."""

ABOUT_IF_AFTER = """
    id key sk fk pk uuid guid ref verified confirmed validated valid invalid enabled disabled
    required visible changed updated created modified deleted sent bounced opens opened clicks
    format pattern regex template policy provider domain source method version issuer brand label
    description desc verification validation match check score quality reason discount reward
    bestätigt vérifié verificado verificato bevestigd подтвержден 验证 確認
"""
"""The same after a kind's word, as in `address_id`, but not before it, as in `verified_email`."""

HARMLESS = """
    last_login first_login page_token next_token sync_token pagination_token continuation_token
    idempotency_token token_address voicemail phone_code dial_code line_number line_no line_num
    shipping_line billing_line ship_via ownership membership cartel mobile_app
    send_email receive_email not_email not_phone must_change_password force_password
    gift_card_number loyalty_card_number sachkontonummer prix_vin font_family_name
    product_family_name base_address bind_address listen_address per_token input_token output_token
    prompt_token completion_token eos_token bos_token stop_token base_token quote_token
"""
"""Phrases in which a kind's word means something else."""

QUALIFIERS = """
    number num no nr nbr nro code value val text txt str string raw hash hashed digest md sha enc
    encrypted crypt masked plain plaintext clean cleaned normalized formatted lower full complete
    primary secondary main alt alternate alternative other backup old new current previous prev
    original default preferred legal display first last middle one two four digits work office
    business day evening night mobile cell emergency from to cc bcc reply list details detail info
    confirm confirmation amount amt usd eur gbp gross net annual monthly yearly hourly base years
    en cd geo pem bcrypt
    nummer geschäftlich dienstlich brutto netto liefer rechnung voll vollständiger
    numéro complet fixe principal professionnel pro perso domicile bureau livraison facturation brut
    annuel mensuel ligne
    completo fijo móvil casa trabajo particular secundario envío facturación bruto neto anual
    mensual residencial comercial celular entrega cobrança fixo líquido mensal
    fisso lavoro ufficio principale spedizione fatturazione residenza lordo
    volledige werk thuis privé zakelijk factuur
    номер полное рабочий домашний доставки проживания регистрации серия
    号码 号 號碼 番号 称 お ご 详细 家庭 自宅 カナ 漢字
"""
"""Words that leave a column's kind as it is, as in `phone_work` and `password_hash`."""

TABLE_SUFFIXES = """
    dim fact stg staging raw src tmp temp bak copy history hist archive snapshot master data table
    tbl view vw info information details detail record list all active export import account
    csv eu us uk
    enriched final clean latest daten stamm stammdaten gegevens 表 信息 情報 マスタ テーブル 一覧
"""
"""Words that do not change what a table's rows are, as in `customer_master`."""

ABBREVIATIONS = {
    "number": "no num nbr nr",
    "nummer": "nr",
    "numero": "num no nr nro n",
    "codigo": "cod",
    "codice": "cod",
    "code": "cd",
    "name": "nm",
    "nome": "nm",
    "fecha": "fec fch",
}
"""By a part of a kind's words, how it is also abbreviated."""

LINKS = "of the de del della di du des da do dos la le l d van der von"
"""Words that are skipped, so that `date_of_birth` is `date_birth`."""
